"""Scores a method's models. No other package sees test labels."""
