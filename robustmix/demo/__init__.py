"""The synthetic demo corpus, made by scripts/make_demo.py."""
