/* Lets opgate test a whole runtime: opgate run --backend ./libmine.so
 *
 * A plugin is a shared library that defines the functions in this file. Each worker process loads
 * it once and calls it from one thread. A crash, a hang or an exception fails only the case that was running.
 */
#ifndef OPGATE_PLUGIN_H
#define OPGATE_PLUGIN_H

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Interface 1 is the first part of this file. A plugin that names it is given only the ops, operands,
 * attributes and dtypes that opgate had then. Interface 2 adds all later ones, and the last part of this
 * file. */
#define OPGATE_PLUGIN_VERSION 1
#define OPGATE_PLUGIN_VERSION_2 2
#define OPGATE_EXPORT __attribute__((visibility("default")))

/* DLPack's kDLBool, which its older headers lack. A bool is 8 bits. */
#define OPGATE_DL_BOOL 6

typedef enum { OPGATE_OK, OPGATE_UNSUPPORTED, OPGATE_ERROR } OpgateStatus;

/* Text that a plugin writes, ended by a zero byte. With any status but OPGATE_OK it gives the reason. */
typedef struct {
  char text[512];
} OpgateText;

/* The precision that the plugin promises. Error bounds are derived from it. The defaults are in brackets. */
typedef struct {
  int strict_math;       /* 1: within a few ULP everywhere. 0: as Vulkan's precision table allows. [0] */
  DLDataType accumulate; /* The format of every float step. [f32] */
  DLDataType operands;   /* Float inputs may be rounded to this first; 0 bits means never. [0 bits] */
  int nonfinite;         /* Results are also right with NaN, infinity and overflow. [1] */
} OpgatePrecision;

/* The layouts that a plugin takes besides dense row-major ones. A case with any other is unsupported. */
enum {
  OPGATE_LAYOUT_PERMUTED = 1, /* Dense, with the dims in any order. */
  OPGATE_LAYOUT_GAPS = 2,     /* Unused elements between runs, which must be left as they are. */
  OPGATE_LAYOUT_OVERLAP = 4,  /* An input in which several elements may share an address. */
  OPGATE_LAYOUT_OFFSET = 8    /* A byte_offset that is not zero. */
};

typedef struct {
  OpgateText name;    /* The `device` of reports and expectations. */
  OpgateText version; /* The `driver` of reports and expectations. */
  uint32_t layouts;
  OpgatePrecision precision;
} OpgateRuntime;

typedef enum { OPGATE_ATTR_NONE, OPGATE_ATTR_INTEGERS, OPGATE_ATTR_REALS, OPGATE_ATTR_TEXT } OpgateAttrKind;

/* A number, or a bool, is a list of one. Numbers are in both arrays, and `kind` says which is the exact one;
 * a u64 is stored as its bits. A dtype is a text, such as "f16". */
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

/* `data` is host memory, aligned to 256 bytes; it is null if the tensor has no elements. Strides are in
 * elements, and are never null. */
typedef struct {
  const char* name;
  OpgateRole role;
  DLTensor tensor;
} OpgateValue;

/* The op's name, operands and attributes are those of `opgate ops`. Every attribute is there, with its
 * default if the case omits it, and dims are not negative. */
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

/* Returns OPGATE_PLUGIN_VERSION or OPGATE_PLUGIN_VERSION_2. */
OPGATE_EXPORT uint32_t opgate_plugin_version(void);

/* Called once, first. `device` is the text of --device, or empty. A failure means that there is no device. */
OPGATE_EXPORT OpgateStatus opgate_open(const char* device, OpgateRuntime* runtime, OpgateText* reason);

/* Says whether the graph is supported, and prepares it. Several may be prepared at once. */
OPGATE_EXPORT OpgateStatus opgate_prepare(const OpgateGraph* graph, OpgatePrepared* prepared,
                                          OpgateText* reason);

/* Reads the inputs, and returns when the outputs are written. It may be called many times. */
OPGATE_EXPORT OpgateStatus opgate_run(void* handle, OpgateText* reason);

/* Called once for each graph that was prepared with OPGATE_OK. */
OPGATE_EXPORT void opgate_release(void* handle);

/* Optional; without it, opgate_run is timed on the host's clock. Does the work of opgate_run `runs` times,
 * and gives the mean time on the device, transfers left out. When `cold`, it empties the device's cache
 * before each. */
OPGATE_EXPORT OpgateStatus opgate_time(void* handle, int runs, int cold, double* microseconds,
                                       OpgateText* reason);

/* ---- Interface 2. Both of its functions are optional. ---- */

/* The `dtype.code` of a tensor that is stored in one of the plugin's formats. Its shape and strides still
 * count elements. A block holds consecutive elements of the last dim, and no stride or offset splits one. */
#define OPGATE_DL_FORMAT 255

/* A way to store elements that is not one of DLPack's dtypes: "q4_K", "f8_e4m3fn", "i4", or one of your own.
 */
typedef struct {
  const char* name;
  int64_t block_elements;
  size_t block_bytes;
  /* For a format that opgate cannot decode; otherwise it is never called. It writes the values of `count`
   * blocks, whose bytes may be anything. It must be safe to call from several threads at once. */
  void (*decode)(const void* context, const void* blocks, size_t count, float* values);
  const void* context;
  size_t unused_bits; /* How many bits of a block have no effect on its values. */
} OpgateFormat;

/* Called once, after opgate_open. Gives the formats that the plugin takes, for inputs and outputs. The list
 * must stay in place. */
OPGATE_EXPORT const OpgateFormat* opgate_formats(size_t* count);

/* A value's memory: `bytes` bytes from `data` on, between two guards. A runtime that copies tensors to a
 * device should copy the guards there and back too, so that opgate sees accesses outside the tensor. */
typedef struct {
  const OpgateFormat* format; /* Null unless the dtype's code is OPGATE_DL_FORMAT. */
  size_t bytes;
  size_t guard_before; /* A multiple of 256. */
  size_t guard_after;
} OpgateMemory;

/* Under interface 2, the graph that opgate_prepare is given is the first member of one of these. */
typedef struct {
  OpgateGraph graph;
  const OpgateMemory* memories; /* One for each value. */
} OpgateGraph2;

/* Names an input or a stage of the op, and a format such as "f16" or "q8_1". */
typedef struct {
  const char* name;
  const char* format;
} OpgateRounding;

/* Positions among a node's outputs and inputs. The two must have the same dtype, shape and layout, and the
 * input must not be a constant. After opgate_describe, the output has the input's `data`. */
typedef struct {
  size_t output;
  size_t input;
} OpgateAlias;

/* More of what a node promises. docs/manifests.md explains each, under the key in brackets. */
enum {
  OPGATE_FUSED = 1,                /* In a graph, the node may give other bits than when it runs alone. */
  OPGATE_ANY_TIE = 2,              /* An index may be that of any of several equal elements. [ties] */
  OPGATE_FLUSHES_F16 = 4,          /* f16 subnormals may become zero under strict math. [f16_subnormals] */
  OPGATE_COOPERATIVE_MATRICES = 8, /* It multiplies with matrix hardware, whose sums are never exact. */
  OPGATE_IGNORES_MASKED = 16,      /* NaN in masked keys and values never reaches the output. [masked] */
  OPGATE_NO_F64_PRECISION = 32,    /* This and the rest each withdraw one assumption. [assume] */
  OPGATE_NO_EXACT_DIVISION = 64,
  OPGATE_NO_EXACT_EXP = 128,
  OPGATE_NO_MATRIX_PRECISION = 256,
  OPGATE_NO_LARGE_ANGLES = 512
};

/* How the plugin runs one node. The lists must stay in place until the next call of the plugin. */
typedef struct {
  OpgateText kernel;         /* It starts as the prepared graph's. */
  OpgatePrecision precision; /* So does this. */
  uint32_t flags;
  size_t operand_count;
  const OpgateRounding*
      operands; /* Each input, named as in "weight" or "in1", may be rounded to the format. */
  size_t stage_count;
  const OpgateRounding* stages; /* Each stage is computed in the float dtype. */
  size_t alias_count;
  const OpgateAlias* aliases; /* Each output is written over the input. */
} OpgateNodeInfo;

/* Called once for each node, after opgate_prepare and before the first run. */
OPGATE_EXPORT OpgateStatus opgate_describe(void* handle, size_t node, OpgateNodeInfo* info,
                                           OpgateText* reason);

#ifdef __cplusplus
}
#endif

#endif
