"""A program of single numbers: its values, their arithmetic, and the order to compute them."""
