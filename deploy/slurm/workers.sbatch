#!/bin/sh
# Starts a worker on each node. They leave, and so free the nodes, once they have been idle.
#
#   sbatch --nodes 8 --cpus-per-task 32 workers.sbatch WORKER_ACCESS_FILE [WORKER_OPTION...]
#
#SBATCH --job-name=ballast
#SBATCH --ntasks-per-node=1
#SBATCH --time=04:00:00
# Ten minutes before the time limit the workers stop taking packets and finish those that they run.
#SBATCH --signal=TERM@600
# A node that fails takes no other worker with it.
#SBATCH --no-kill
set -eu

access=${1:?give the path of worker.access, on a file system that the nodes share}
shift
cpus=${SLURM_CPUS_PER_TASK:-1}
exec srun --cpus-per-task="$cpus" --kill-on-bad-exit=0 --wait=0 \
  ballast worker --access "$access" --load "$cpus" --idle-exit "${IDLE_EXIT:-5m}" "$@"
