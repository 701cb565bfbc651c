"""The surface patches and planes on which the depth features were trained."""
