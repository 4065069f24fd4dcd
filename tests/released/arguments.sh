#!/usr/bin/env bash
# SPDX-License-Identifier: MIT
# Released command lines mean what they did: each option however it was shortened, and segment lists.
# ctest: ON host
# shellcheck source=tests/harness.bash
. "$(dirname "$0")/../harness.bash"
ignore_leaks
exec </dev/null

outcome() {
	verbguard "$@" 2>&1 || echo "status $?"
}

# shortened COMMAND 'OPTION...' ARGUMENT...: an OPTION is SHORTEST[REST] or SHORTEST[REST]=VALUE. A
# new option that takes an abbreviation away needs a row for that in its table, as plan has for --l.
shortened() {
	local options option name shortest value wanted length
	read -rd '' -a options <<<"$2" || true
	for option in "${options[@]}"; do
		shortest=${option%%[*} value=${option#*]} name=${option%]*} name=${name/[/}
		wanted=$(outcome "$1" "--$name$value" "${@:3}")
		[[ $wanted != *'unknown option'* && $wanted != "$(outcome "$1" "${@:3}")" ]] ||
			fail "$1 --$name$value has no effect: $wanted"
		for ((length = ${#shortest}; length < ${#name}; length++)); do
			[[ $(outcome "$1" "--${name:0:length}$value" "${@:3}") == "$wanted" ]] ||
				fail "$1 --${name:0:length} is no longer --$name"
		done
	done
}

# The message about a bad value names its option, and the others show in the command's environment.
: >empty
of_both='d[evice]=? e[rror-exitcode]=? o[n-error]=? j[son]= l[og]= m[ute]=? li[ke]=? he[lp]
	f[ail-on]=? ha[ng-timeout]=? se[ed]=? i[nject]=? su[ppress]='
shortened run "$of_both t[race-mr] trace-s[egments] st[rict] hu[ge-pages] sh[are-memory] n[o-checks]" \
	--seed 1 printenv VERBGUARD_OPTIONS
shortened sweep "$of_both" false
shortened plan 'i[ova]=? l[ength]=? o[ffset]=? p[age-sizes]=? j[son] h[elp] li[ke]=? s[econd]=? b[ase]=?' \
	--page-sizes 4K 0+4K
shortened map 'p[age-size]=? m[ax-pages]=? o[ffset]=? j[son] h[elp] s[econd]=? b[ase]=?' --page-size 4K 0+4K
shortened report 'fo[rmat]=? fa[il-on]=? s[uppress]=missing h[elp]' empty
# These refuse a flag that they do not know before they look at an argument.
for command in status doctor; do
	shortened $command 'h[elp]' surplus
	for flag in --j --js --jso --json; do
		says 2 "'surplus'" $command $flag surplus
	done
done

# Two bare numbers are an address and a length, also where they could be a start and an end.
for list in '0x200000 0x201000' '65536,100000' '0x40000000 0x60000000' '1G 0x100000000' \
	'0x100000000 0x200000000' '0x1000 0x2000 0x2000 0x3000' '0x90000000 0x90001000 0x1000 0x1000'; do
	read -ra numbers <<<"${list/,/ }"
	gives 0 ".segments[0].length == $((numbers[1]))" map --page-size 1G "$list"
done
gives 0 '.block_count == 6' plan --iova 0 --length 6G --page-sizes 1G 0x100000000 0x180000000
gives 0 '.segment_count == 3' map --page-size 4K $'0+4K # first\n0x8000' 4K '# a comment' 0x9000 4K
