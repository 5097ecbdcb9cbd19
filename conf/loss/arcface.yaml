name: arcface
scale: 16.0
margin: 0.3  # In radians.
