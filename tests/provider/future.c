// SPDX-License-Identifier: MIT
/*
 * A libibverbs from a release that the layer does not know, and with PROVIDER defined, a program
 * that acts as its provider.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define SLOTS 100

struct context {
	void *public_ops[SLOTS];
	void **private_ops;
};

void verbs_set_ops(struct context *context, void *const *ops);
void verbs_register_driver_99(const void *ops);

#ifndef PROVIDER
void verbs_set_ops(struct context *context, void *const *ops)
{
	for (int i = 0; i < SLOTS; i++)
		if (ops[i])
			context->private_ops[i] = context->public_ops[i] = ops[i];
}

void verbs_register_driver_99(const void *ops)
{
	abort();
}
#else
/* An argument is a plugin to load first. Fails unless every op is still the provider's own. */
int main(int argc, char **argv)
{
	void *ops[SLOTS], *private_ops[SLOTS] = { 0 };
	struct context context = { .private_ops = private_ops };

	if (argc > 1 && !dlopen(argv[1], RTLD_NOW))
		return EXIT_FAILURE;
	for (int i = 0; i < SLOTS; i++)
		ops[i] = &ops[i];
	verbs_set_ops(&context, ops);
	verbs_set_ops(&context, ops);
	for (int i = 0; i < SLOTS; i++)
		if (context.public_ops[i] != ops[i] || private_ops[i] != ops[i])
			return EXIT_FAILURE;
	puts("ran on");
	return EXIT_SUCCESS;
}
#endif
