// The dot product of four signed bytes with four others. It is spelled in SPIR-V, because older compilers lack
// GL_EXT_integer_dot_product.
#extension GL_EXT_spirv_intrinsics : require

spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(uint a, uint b, spirv_literal int format);

#define DOT_BYTES(a, b) packed_dot(a, b, 0)
