"""The native module, beside the libraries that it needs."""
