//! Access to the processor: run-time SIMD dispatch and prefetching.

/// The widest vector instructions that the processor has; at most AVX2 if the variable `TINDRA_NO_AVX512` is set.
#[inline]
pub(crate) fn instructions() -> pulp::Arch {
    static CHOSEN: std::sync::LazyLock<pulp::Arch> = std::sync::LazyLock::new(|| match pulp::Arch::new() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(widest) if std::env::var_os("TINDRA_NO_AVX512").is_some() => pulp::Arch::V3(*widest),
        widest => widest,
    });
    *CHOSEN
}

/// Runs `work` compiled for the widest SIMD that this processor has. Mark the closure
/// `#[inline(always)]`, or it is compiled for the baseline.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    instructions().dispatch(work)
}

/// Hints that `slice[index]` will be read soon. The index may be out of bounds.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn prefetch<T>(slice: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults or changes memory, and SSE is part of x86-64.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(slice.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (slice, index);
}
