// The mask, as masked_dispatch binds it. Include this after `params`, which begins with
//   Tensor mask; uvec2 mask_steps; uint queries; uint keys; uint causal;
// and after defining Score, the type of a score.

#if MASKED
INPUT(1, mask)
#endif
LOCATOR(locate_mask, params.mask)

// A query's score for a key, with the mask applied. Both must be in range. `start` is where the head's mask
// starts.
Score masked(Score score, uint start, uint query, uint key) {
  const Score masked_out = Score(uintBitsToFloat(0xff800000u));
#if MASKED
  VALUE(mask_dtype) bias = load_mask(start + query * params.mask_steps.x + key * params.mask_steps.y);
#if mask_bool
  return bias != 0u ? score : masked_out;
#else
  return score + Score(bias);
#endif
#else
  return params.causal != 0u && key > query ? masked_out : score;
#endif
}
