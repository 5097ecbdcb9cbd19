# Setting schedule._target_ to a torch scheduler picks this. Any further key is an argument of the target.
name: own
_target_: null
interval: auto  # When it steps: step or epoch. auto is step for OneCycleLR and CyclicLR, and else epoch.
