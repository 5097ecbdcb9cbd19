# Setting augment._target_ picks this. Any further key is an argument of the target. See docs/extending.md.
_target_: null
