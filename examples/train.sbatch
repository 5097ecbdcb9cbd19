#!/usr/bin/env bash
# sbatch examples/train.sbatch recipe=classifier data.path=photos trainer.devices=2
#
# Two minutes before the time limit, SLURM signals this script. Ladle saves and stops, and the job is queued again
# to carry on from there.
#SBATCH --ntasks=1
#SBATCH --gres=gpu:2
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

ladle train "run.dir=runs/slurm-$SLURM_JOB_ID" run.resume=auto "$@" &
ladle=$!
trap 'requeue=1; kill -USR1 $ladle' USR1
trap 'kill -TERM $ladle' TERM

# A signal ends `wait` early, so wait until Ladle has really gone.
while wait $ladle; status=$?; kill -0 $ladle 2>/dev/null; do :; done
if [[ -n ${requeue-} && $status != 0 ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
