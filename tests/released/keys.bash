# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# shellcheck disable=SC2034 # The tests use it.
# Words for jq filters, which say that an object has some keys with a certain type.

# shellcheck disable=SC2016 # jq expands it.
words='def holds($keys; condition): . as $object |
		all($keys | splits("\\s+"); . as $key | $object | has($key) and (.[$key] | condition));
	def hex: test("^0x[0-9a-f]+$");
	def hexes($keys): holds($keys; hex);
	def numbers($keys): holds($keys; type == "number");
	def texts($keys): holds($keys; type == "string");
	def truths($keys): holds($keys; type == "boolean");
	def each_has(condition): length > 0 and all(condition);
	def has_stack: (.backtrace | each_has(type == "string")) and (.frames | each_has(
		holds("function file library"; . == null or type == "string") and
		holds("line"; . == null or type == "number")));
	def judged: holds("status"; IN("ok", "warning", "error")) and texts("detail") and
		holds("remedy"; . == null or type == "string");'
