max_epochs: 10
max_steps: null
min_steps: 0  # Small data gets more epochs, to reach this. Setting either max_ key turns it off.
val_every: 1 epoch  # N steps or epochs. The last step is always validated.
accelerator: auto  # cpu or gpu.
devices: 1  # Processes on each machine. auto is one for each GPU, or two on the CPU.
precision: auto  # 32, bf16-mixed or 16-mixed. auto is mixed on an NVIDIA GPU, and fastest also on a CPU that has bf16.
compile: false
sized_for: auto  # How many GPUs a general recipe takes its sizes for, or 0 for a CPU. A run saves the number.
