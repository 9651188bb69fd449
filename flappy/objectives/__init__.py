"""Where fitness comes from, and who is champion: self-play, proofs and imitation."""
