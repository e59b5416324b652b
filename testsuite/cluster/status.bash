# SPDX-License-Identifier: GPL-2.0-or-later
#
# For tests that look into a running step. Load it after harm.

# look [OPTION]...: at the first step of the only job.
look() {
	bounded as-user pmix-fab status "$(the_job | sed -n '1s/+.*//; 1p').0" "$@"
	expect_status 0
}

shows() {
	# shellcheck disable=SC2154 # look sets it
	look "${@:2}" >/dev/null && grep -qE -- "$1" <<<"$output"
}

# sees REGEX [OPTION]...: ranks may need a moment to get there.
sees() {
	poll 30 shows "$@" || true
	echo "$output"
	expect_match "$1"
}

finishes() {
	release
	conclude
	expect_clean "$1"
}

# Rank 2 waits in load_batch, and the others in reduce.
write_worker() {
	cat >worker.py <<-'EOF'
		import os, time
		def load_batch():
		    while not os.path.exists("go"): time.sleep(0.1)
		def reduce():
		    while not os.path.exists("go"): time.sleep(0.1)
		open("ready", "a").write("\n")
		load_batch() if os.environ.get("RANK", os.environ["SLURM_PROCID"]) == "2" else reduce()
	EOF
}

sees_python_lines() {
	needs_conda
	write_worker
	PATH=$PMIX_FAB_CONDA/torch/bin:$PATH launch_step -N2 -n4 python worker.py
	await_ready 4
	sees 'rank 2.*: .*load_batch \(worker.py:3\)$' --stacks
	expect_match 'ranks 0-1,3: .*reduce \(worker.py:5\)$'
	release
	conclude
	expect_status 0
}
