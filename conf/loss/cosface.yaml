name: cosface
scale: 16.0
margin: 0.2
