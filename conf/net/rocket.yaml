# MiniRocket, for series: fixed convolutions under a linear head.
name: rocket
size: 10000  # About this many features.
