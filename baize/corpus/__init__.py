"""Real runs frozen as cases, with what people expect of them."""
