"""Networks in which every individual has its own weights."""
