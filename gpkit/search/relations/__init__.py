"""Find an exact linear relation between the target, a background and two enumerated terms."""
