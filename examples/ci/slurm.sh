#!/usr/bin/env bash
# Runs `opgate run ARG...` as a Slurm array, and merges the shards. The exit status is that of a single run.
#
#   usage: slurm.sh SHARDS FOLDER [ARG...]
#
# Every node must see FOLDER, the current folder and the opgate on the PATH. Choose the resources with Slurm's
# own variables, such as SBATCH_PARTITION=gpu SBATCH_GPUS=1. A task starts one worker for each of its CPUs, up
# to 8, because all its workers share one GPU. To change that, put --jobs among the ARGs.
set -euo pipefail

if (($# < 2)); then
  echo "usage: $0 SHARDS FOLDER [ARG...]" >&2
  exit 2
fi
shards=$1 folder=$2
shift 2

# The job's name tells this script's own tasks from a task of another array that happens to call it.
if [[ -n ${SLURM_ARRAY_TASK_ID:-} && ${SLURM_JOB_NAME:-opgate} == opgate ]]; then
  shard=$SLURM_ARRAY_TASK_ID
  cpus=${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}
  # A task that is preempted and queued again resumes from its journal.
  exec opgate run --jobs "$((cpus < 8 ? cpus : 8))" "$@" --shard "$shard/$shards" --resume \
    --out "$folder/failures" --json "$folder/shard-$shard.json"
fi

mkdir -p "$folder"
# If a shard is lost in this run, an earlier run's file must not take its place.
rm -f "$folder"/shard-*.json
if [[ -f $folder/results.json ]]; then set -- "$@" --timings "$folder/results.json"; fi

# The merge gives the verdict. It refuses the shards if one is missing or incomplete.
sbatch --wait --job-name opgate --array "1-$shards" --requeue --output "$folder/shard-%a.log" \
  "$0" "$shards" "$folder" "$@" || echo "A shard failed; the logs are in $folder." >&2
exec opgate report "$folder"/shard-*.json --json "$folder/results.json" --html "$folder/report.html"
