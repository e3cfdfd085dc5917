"""Tools: what they are, who may call them, and what the model is shown of them."""
