"""How each shipped model is made. This is not part of the installed package."""
