"""The experiments of the two papers, behind `mvlib compare` and `mvlib study`."""
