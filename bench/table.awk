# SPDX-License-Identifier: MIT
# One row of the table, from one line for each round: the figure, then the one it is held against.
# The ratio is the median of the rounds' own ratios, so that a slow spell counts on both sides.

function median(values, count,    i, j, swap) {
	for (i = 2; i <= count; i++)
		for (j = i; j > 1 && values[j - 1] > values[j]; j--) {
			swap = values[j]
			values[j] = values[j - 1]
			values[j - 1] = swap
		}
	return (values[int((count + 1) / 2)] + values[int(count / 2) + 1]) / 2
}

function figure(value) {
	return sprintf(value >= 100 ? "%.0f" : "%.3g", value)
}

NF == 2 && $2 > 0 {
	ours[++rounds] = $1 + 0
	theirs[rounds] = $2 + 0
	ratios[rounds] = $1 / $2
}

END {
	if (!rounds) {
		printf "| %s | %s | not measured | | | | %s | |\n", work, against, target
		exit 1
	}
	ratio = median(ratios, rounds)
	quarter = int((rounds + 3) / 4)
	split(target, bound, " ")
	met = bound[2] == "least" ? ratio >= bound[3] : ratio <= bound[3]
	if (rounds < NR)
		work = work " (" NR - rounds " of " NR " rounds failed)"
	printf "| %s | %s | %s | %s %s | %.3f | %.2f to %.2f | %s | %s |\n", work, against,
		figure(median(ours, rounds)), figure(median(theirs, rounds)), unit, ratio,
		ratios[quarter], ratios[rounds + 1 - quarter], target, !target ? "" : met ? "yes" : "NO"
}
