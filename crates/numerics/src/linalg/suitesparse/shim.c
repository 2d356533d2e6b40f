/* KLU, UMFPACK and CHOLMOD behind one interface. Their settings are structures whose layout changes
 * between releases, so only the C compiler may read them. */
#include <cholmod.h>
#include <klu.h>
#include <stdlib.h>
#include <string.h>
#include <umfpack.h>

/* The same numbers as in mod.rs. */
enum library { KLU, UMFPACK, CHOLMOD };
enum ordering { GIVEN, OWN_AMD, OWN_COLAMD };

/* KLU keeps the last pivots while they make entries grow by less than the inverse of this. */
#define LEAST_RECIPROCAL_GROWTH 1e-4

struct solver {
  enum library library;
  /* Both triangles in compressed columns. The arrays belong to the caller. */
  cholmod_sparse matrix;
  struct {
    klu_common common;
    klu_symbolic *symbolic;
    klu_numeric *numeric;
  } klu;
  struct {
    double control[UMFPACK_CONTROL], info[UMFPACK_INFO];
    void *symbolic, *numeric;
  } umfpack;
  struct {
    cholmod_common common;
    cholmod_factor *factor;
    cholmod_dense *x, *work[2];
  } cholmod;
};

void hardloop_suitesparse_free(struct solver *s) {
  klu_free_numeric(&s->klu.numeric, &s->klu.common);
  klu_free_symbolic(&s->klu.symbolic, &s->klu.common);
  umfpack_di_free_numeric(&s->umfpack.numeric);
  umfpack_di_free_symbolic(&s->umfpack.symbolic);
  cholmod_free_factor(&s->cholmod.factor, &s->cholmod.common);
  cholmod_free_dense(&s->cholmod.x, &s->cholmod.common);
  for (int i = 0; i < 2; i++) cholmod_free_dense(&s->cholmod.work[i], &s->cholmod.common);
  cholmod_finish(&s->cholmod.common);
  free(s);
}

static int analyse(struct solver *s, enum ordering ordering, int *given) {
  int n = s->matrix.nrow, *starts = s->matrix.p, *rows = s->matrix.i;
  switch (s->library) {
  case KLU:
    s->klu.common.btf = 0;
    s->klu.common.ordering = ordering == OWN_COLAMD;
    s->klu.symbolic = ordering == GIVEN
                          ? klu_analyze_given(n, starts, rows, given, given, &s->klu.common)
                          : klu_analyze(n, starts, rows, &s->klu.common);
    return s->klu.symbolic != NULL;
  case UMFPACK:
    umfpack_di_defaults(s->umfpack.control);
    s->umfpack.control[UMFPACK_IRSTEP] = 0;
    s->umfpack.control[UMFPACK_STRATEGY] =
        ordering == OWN_COLAMD ? UMFPACK_STRATEGY_UNSYMMETRIC : UMFPACK_STRATEGY_SYMMETRIC;
    return umfpack_di_qsymbolic(n, n, starts, rows, NULL, ordering == GIVEN ? given : NULL,
                                &s->umfpack.symbolic, s->umfpack.control, NULL) == UMFPACK_OK;
  default:
    /* The simplicial LDL' is the faster at these sizes, and takes the multipliers' negative pivots. */
    s->cholmod.common.supernodal = CHOLMOD_SIMPLICIAL;
    s->cholmod.common.nmethods = 1;
    s->cholmod.common.method[0].ordering = CHOLMOD_GIVEN;
    s->cholmod.common.postorder = 0;
    s->cholmod.factor = cholmod_analyze_p(&s->matrix, given, NULL, 0, &s->cholmod.common);
    return s->cholmod.factor != NULL;
  }
}

/* Returns NULL on failure. `starts` and `rows` must outlive the solver. */
struct solver *hardloop_suitesparse_new(int library, int n, int *starts, int *rows, int ordering,
                                        int *given) {
  struct solver *s = calloc(1, sizeof *s);
  if (!s) return NULL;
  s->library = library;
  s->matrix = (cholmod_sparse){.nrow = n, .ncol = n, .nzmax = starts[n], .p = starts, .i = rows,
                               .stype = 1, .itype = CHOLMOD_INT, .xtype = CHOLMOD_PATTERN,
                               .dtype = CHOLMOD_DOUBLE, .sorted = 1, .packed = 1};
  klu_defaults(&s->klu.common);
  s->klu.common.halt_if_singular = 0;
  cholmod_start(&s->cholmod.common);
  s->cholmod.common.print = 0;
  if (analyse(s, ordering, given)) return s;
  hardloop_suitesparse_free(s);
  return NULL;
}

static double factor_klu(struct solver *s, double *values, double *pivots, int *columns) {
  int n = s->matrix.nrow, *starts = s->matrix.p, *rows = s->matrix.i;
  klu_common *common = &s->klu.common;
  klu_symbolic *symbolic = s->klu.symbolic;
  int kept = s->klu.numeric &&
             klu_refactor(starts, rows, values, symbolic, s->klu.numeric, common) &&
             common->status == KLU_OK &&
             klu_rgrowth(starts, rows, values, symbolic, s->klu.numeric, common) &&
             common->rgrowth > LEAST_RECIPROCAL_GROWTH;
  if (!kept) {
    klu_free_numeric(&s->klu.numeric, common);
    s->klu.numeric = klu_factor(starts, rows, values, symbolic, common);
    if (!s->klu.numeric) return -1;
  }
  memcpy(pivots, s->klu.numeric->Udiag, n * sizeof *pivots);
  memcpy(columns, symbolic->Q, n * sizeof *columns);
  return (double)s->klu.numeric->lnz + s->klu.numeric->unz - n;
}

static double factor_umfpack(struct solver *s, double *values, double *pivots, int *columns) {
  double *info = s->umfpack.info;
  umfpack_di_free_numeric(&s->umfpack.numeric);
  if (umfpack_di_numeric(s->matrix.p, s->matrix.i, values, s->umfpack.symbolic,
                         &s->umfpack.numeric, s->umfpack.control, info) < 0 ||
      umfpack_di_get_numeric(NULL, NULL, NULL, NULL, NULL, NULL, NULL, columns, pivots, NULL, NULL,
                             s->umfpack.numeric) < 0)
    return -1;
  return info[UMFPACK_LNZ] + info[UMFPACK_UNZ] - s->matrix.nrow;
}

static double factor_cholmod(struct solver *s, double *values, double *pivots, int *columns) {
  cholmod_factor *factor = s->cholmod.factor;
  s->matrix.x = values;
  s->matrix.xtype = CHOLMOD_REAL;
  if (!cholmod_factorize(&s->matrix, factor, &s->cholmod.common)) return -1;
  for (size_t k = 0; k < factor->n; k++)
    pivots[k] = k < factor->minor ? ((double *)factor->x)[((int *)factor->p)[k]] : 0;
  memcpy(columns, factor->Perm, factor->n * sizeof *columns);
  return s->cholmod.common.lnz;
}

/* Gives each step's pivot and column, and returns the factors' entries, or -1 on failure. */
double hardloop_suitesparse_factor(struct solver *s, double *values, double *pivots, int *columns) {
  switch (s->library) {
  case KLU: return factor_klu(s, values, pivots, columns);
  case UMFPACK: return factor_umfpack(s, values, pivots, columns);
  default: return factor_cholmod(s, values, pivots, columns);
  }
}

/* `x` holds the right-hand side, and so does `b`. Returns 0 on failure. */
int hardloop_suitesparse_solve(struct solver *s, double *x, double *b) {
  int n = s->matrix.nrow;
  if (s->library == KLU) return klu_solve(s->klu.symbolic, s->klu.numeric, n, 1, x, &s->klu.common);
  if (s->library == UMFPACK)
    return umfpack_di_solve(UMFPACK_A, NULL, NULL, NULL, x, b, s->umfpack.numeric,
                            s->umfpack.control, NULL) == UMFPACK_OK;
  cholmod_dense right = {.nrow = n, .ncol = 1, .nzmax = n, .d = n, .x = b,
                         .xtype = CHOLMOD_REAL, .dtype = CHOLMOD_DOUBLE};
  if (!cholmod_solve2(CHOLMOD_A, s->cholmod.factor, &right, NULL, &s->cholmod.x, NULL,
                      &s->cholmod.work[0], &s->cholmod.work[1], &s->cholmod.common))
    return 0;
  memcpy(x, s->cholmod.x->x, n * sizeof *x);
  return 1;
}
