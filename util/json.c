// SPDX-License-Identifier: MIT
#include "util/json.h"

#include <inttypes.h>

/* The length of the well-formed UTF-8 character at @s, or 0. The program's locale has no say. */
static int utf8_length(const unsigned char *s)
{
	int length = s[0] < 0x80 ? 1 : s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
	unsigned char low = s[0] == 0xe0 ? 0xa0 : s[0] == 0xf0 ? 0x90 : 0x80;
	unsigned char high = s[0] == 0xed ? 0x9f : s[0] == 0xf4 ? 0x8f : 0xbf;

	if (length > 1 && (s[0] < 0xc2 || s[0] > 0xf4))
		return 0;
	for (int i = 1; i < length; i++, low = 0x80, high = 0xbf)
		if (s[i] < low || s[i] > high)
			return 0;
	return length;
}

static void write_quoted(FILE *out, const char *text)
{
	fputc('"', out);
	for (const unsigned char *s = (const unsigned char *)text; *s;) {
		int length = utf8_length(s);

		if (!length)
			fputs("\\ufffd", out);
		else if (*s == '"' || *s == '\\')
			fprintf(out, "\\%c", *s);
		else if (*s == '\n')
			fputs("\\n", out);
		else if (*s < ' ')
			fprintf(out, "\\u%04x", *s);
		else
			fwrite(s, 1, length, out);
		s += length ? length : 1;
	}
	fputc('"', out);
}

static void start_value(struct vg_json *json, const char *key)
{
	if (json->needs_comma)
		fputs(", ", json->out);
	json->needs_comma = true;
	if (key) {
		write_quoted(json->out, key);
		fputs(": ", json->out);
	}
}

void vg_json_open(struct vg_json *json, const char *key, char bracket)
{
	start_value(json, key);
	fputc(bracket, json->out);
	json->needs_comma = false;
}

void vg_json_close(struct vg_json *json, char bracket)
{
	fputc(bracket, json->out);
	json->needs_comma = true;
}

void vg_json_string(struct vg_json *json, const char *key, const char *value)
{
	start_value(json, key);
	if (value)
		write_quoted(json->out, value);
	else
		fputs("null", json->out);
}

void vg_json_number(struct vg_json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	fprintf(json->out, "%" PRIu64, value);
}

void vg_json_hex(struct vg_json *json, const char *key, uint64_t value)
{
	start_value(json, key);
	fprintf(json->out, "\"0x%" PRIx64 "\"", value);
}

void vg_json_bool(struct vg_json *json, const char *key, bool value)
{
	start_value(json, key);
	fputs(value ? "true" : "false", json->out);
}
