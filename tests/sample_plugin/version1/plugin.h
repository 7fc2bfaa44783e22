/* Lets opgate test a whole runtime: opgate run --backend ./libmine.so
 *
 * A plugin is a shared library that defines the functions at the end of this file. Each worker process loads
 * it once and calls it from one thread. A crash, a hang or an exception costs one case. */
#ifndef OPGATE_PLUGIN_H
#define OPGATE_PLUGIN_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPGATE_PLUGIN_VERSION 1
#define OPGATE_EXPORT __attribute__((visibility("default")))

/* DLPack's kDLBool, which its older headers lack. A bool is 8 bits. */
#define OPGATE_DL_BOOL 6

typedef enum { OPGATE_OK, OPGATE_UNSUPPORTED, OPGATE_ERROR } OpgateStatus;

/* Text that a plugin writes, ended by a zero byte. With any status but OPGATE_OK it gives the reason. */
typedef struct {
  char text[512];
} OpgateText;

/* What the results promise; their bounds are derived from it. It starts as the values in brackets. */
typedef struct {
  int strict_math;       /* A few ULP everywhere, or else what Vulkan's precision table allows. [0] */
  DLDataType accumulate; /* The format of every float step. [f32] */
  DLDataType operands;   /* Float inputs may be rounded to this first; no bits for never. [no bits] */
  int nonfinite;         /* It is right where NaN, infinity or overflow is involved. [1] */
} OpgatePrecision;

/* The layouts that a plugin takes besides dense row-major ones. A case with any other is unsupported. */
enum {
  OPGATE_LAYOUT_PERMUTED = 1, /* Dense, with the dims in any order. */
  OPGATE_LAYOUT_GAPS = 2,     /* Unused elements between runs, which must be left as they are. */
  OPGATE_LAYOUT_OVERLAP = 4,  /* An input whose strides may give elements one address. */
  OPGATE_LAYOUT_OFFSET = 8    /* A byte_offset that is not zero. */
};

typedef struct {
  OpgateText name;    /* The `device` of reports and expectations. */
  OpgateText version; /* Their `driver`. */
  uint32_t layouts;
  OpgatePrecision precision;
} OpgateRuntime;

typedef enum { OPGATE_ATTR_NONE, OPGATE_ATTR_INTEGERS, OPGATE_ATTR_REALS, OPGATE_ATTR_TEXT } OpgateAttrKind;

/* A number, or a bool, is a list of one. Numbers are in both arrays, and `kind` says which is the exact one;
 * a u64 is there by its bits. A dtype is a text, such as "f16". */
typedef struct {
  const char* name;
  OpgateAttrKind kind;
  size_t count;
  const int64_t* integers;
  const double* reals;
  const char* text;
} OpgateAttr;

typedef enum {
  OPGATE_INPUT,        /* It must not be changed. */
  OPGATE_CONSTANT,     /* An input that is the same in every run, so it may be packed in the first. */
  OPGATE_INTERMEDIATE, /* It has memory, which the plugin is free to use or ignore. */
  OPGATE_OUTPUT
} OpgateRole;

/* `data` is host memory, aligned to 256 bytes. Strides are in elements, and are never null. */
typedef struct {
  const char* name;
  OpgateRole role;
  DLTensor tensor;
} OpgateValue;

/* The op's name, operands and attributes are those of `opgate ops`. Every attribute is there, with its
 * default if need be, and dims are not negative. */
typedef struct {
  const char* op;
  size_t attr_count;
  const OpgateAttr* attrs;
  size_t input_count;
  const OpgateValue* const* inputs; /* An absent one is null, or left off the end. */
  size_t output_count;
  const OpgateValue* const* outputs;
} OpgateNode;

/* Nodes are in the order in which they can run. The graph and all that it points to stay in place from
 * opgate_prepare to opgate_release, but tensors hold their values only during opgate_run and opgate_time. */
typedef struct {
  size_t value_count;
  const OpgateValue* values;
  size_t node_count;
  const OpgateNode* nodes;
} OpgateGraph;

typedef struct {
  void* handle;              /* The plugin's own. */
  OpgateText kernel;         /* What will run, for the results. */
  OpgatePrecision precision; /* It starts as the runtime's. */
} OpgatePrepared;

/* Returns OPGATE_PLUGIN_VERSION. */
OPGATE_EXPORT uint32_t opgate_plugin_version(void);

/* Called once, first. `device` is the text of --device, or empty. A failure means that there is no device. */
OPGATE_EXPORT OpgateStatus opgate_open(const char* device, OpgateRuntime* runtime, OpgateText* reason);

/* Says whether the graph is supported, and readies it. Several may be prepared at once. */
OPGATE_EXPORT OpgateStatus opgate_prepare(const OpgateGraph* graph, OpgatePrepared* prepared,
                                          OpgateText* reason);

/* Reads the inputs, and returns when the outputs are written. It may be called many times. */
OPGATE_EXPORT OpgateStatus opgate_run(void* handle, OpgateText* reason);

/* Called once for each graph that was prepared with OPGATE_OK. */
OPGATE_EXPORT void opgate_release(void* handle);

/* Optional; without it, opgate_run is timed on the host's clock. Does as opgate_run `runs` times, and gives
 * the mean time on the device, transfers left out. When `cold`, it empties the device's cache before each. */
OPGATE_EXPORT OpgateStatus opgate_time(void* handle, int runs, int cold, double* microseconds,
                                       OpgateText* reason);

#ifdef __cplusplus
}
#endif

#endif
