"""Ranks: starting them, agreeing among them, and stopping them."""
