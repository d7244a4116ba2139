"""Every setting, declared once. A field is a flag, a TOML key and a line of the reference."""
