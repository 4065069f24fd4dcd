// SPDX-License-Identifier: MIT
/*
 * An MPI program that passes checked bytes round a ring. It frees and allocates its buffers each
 * time, so a registration cache that missed a release would use a stale MR.
 */
#include <err.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 3
#define LARGEST (4 << 20)

static void pass_on(int rank, int ranks, int round, int size)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
	char *out = malloc(size), *in = calloc(1, size);

	if (!out || !in)
		err(1, "no buffers");
	memset(out, round + rank, size);
	MPI_Sendrecv(out, size, MPI_CHAR, next, 0, in, size, MPI_CHAR, previous, 0, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	for (int i = 0; i < size; i++)
		if (in[i] != round + previous)
			errx(1, "byte %d of %d is wrong in round %d", i, size, round);
	free(out);
	free(in);
}

int main(int argc, char **argv)
{
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int round = 1; round <= ROUNDS; round++)
		for (int size = 1; size <= LARGEST; size *= 4)
			pass_on(rank, ranks, round, size);
	return MPI_Finalize();
}
