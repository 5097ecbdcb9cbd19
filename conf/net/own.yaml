# Setting net._target_ picks this. Any further key is an argument of the target.
name: own
_target_: null
