# Each pmix_*.c here is a PMIx client, each mpi_*.c an Open MPI program, and
# each pmi2_*.c a client of Slurm's libpmi2. A few of the MPI programs are also
# built with MPICH, as mpich_*. Run by `make test-programs`.
here := $(dir $(lastword $(MAKEFILE_LIST)))
headers := $(wildcard $(here)*.h)
sources := $(wildcard $(here)pmix_*.c $(here)mpi_*.c $(here)pmi2_*.c)
MPI_CFLAGS := $(shell pkg-config --cflags ompi-c)
MPI_LIBS := $(shell pkg-config --libs ompi-c)
MPICH_CFLAGS = $(shell pkg-config --cflags mpich)

all: $(patsubst $(here)%.c,%,$(sources)) mpich_abort mpich_act mpich_bench mpich_dynamic \
	mpich_stuck old_kernel serving_cpu spank_image.so

pmix_%: $(here)pmix_%.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(CFLAGS) $(PMIX_CFLAGS:-I%=-isystem %) -o $@ $< $(PMIX_LIBS)

mpi_%: $(here)mpi_%.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(CFLAGS) $(MPI_CFLAGS:-I%=-isystem %) -o $@ $< $(MPI_LIBS)

mpich_%: $(here)mpi_%.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(CFLAGS) $(MPICH_CFLAGS:-I%=-isystem %) -o $@ $< -lmpich

pmi2_%: $(here)pmi2_%.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(CFLAGS) -o $@ $< -lpmi2

old_kernel serving_cpu: %: $(here)%.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(CFLAGS) -o $@ $<

spank_image.so: $(here)spank_image.c $(headers)
	@echo "  CCLD     programs/$@"
	@$(CC) $(filter-out -fsanitize=%,$(CFLAGS)) $(SLURM_CFLAGS) -Wno-missing-prototypes \
		-shared -fPIC -o $@ $<
