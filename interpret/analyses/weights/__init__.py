"""The explicit weights of a quadratic model, and what can be read from them."""
