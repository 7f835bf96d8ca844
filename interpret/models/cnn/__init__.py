"""The multi-channel CNN for compressed world lines."""
