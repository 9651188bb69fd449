defaults: [trex]
kind: own_step
name: own_step
