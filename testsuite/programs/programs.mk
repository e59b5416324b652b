# Each pmix_*.c here is a PMIx client, and each mpi_*.c an Open MPI program.
# Run by `make test-programs`.
here := $(dir $(lastword $(MAKEFILE_LIST)))
headers := $(wildcard $(here)*.h)
MPI_CFLAGS := $(shell pkg-config --cflags ompi-c)
MPI_LIBS := $(shell pkg-config --libs ompi-c)

all: $(patsubst $(here)%.c,%,$(wildcard $(here)pmix_*.c $(here)mpi_*.c))

pmix_%: $(here)pmix_%.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(CFLAGS) $(PMIX_CFLAGS:-I%=-isystem %) -o $@ $< $(PMIX_LIBS)

mpi_%: $(here)mpi_%.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(CFLAGS) $(MPI_CFLAGS:-I%=-isystem %) -o $@ $< $(MPI_LIBS)
