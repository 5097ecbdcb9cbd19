"""Squeeze items into short codes and back: plain, denoising or variational."""
