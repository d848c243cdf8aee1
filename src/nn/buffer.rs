//! Aligned float storage, recycled within a thread.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use super::kernels::LANES;

/// The most buffers that a thread keeps for reuse.
const POOL_SIZE: usize = 48;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([f32; LANES]);

thread_local! {
    static POOL: RefCell<Vec<Vec<Line>>> = const { RefCell::new(Vec::new()) };
}

/// Frees the buffers that this thread keeps for reuse.
pub fn clear_buffer_pool() {
    POOL.with_borrow_mut(Vec::clear);
}

/// Floats that start on a cache line.
pub struct Buffer {
    lines: Vec<Line>,
    len: usize,
}

impl Buffer {
    /// A buffer with stale contents. The caller writes each value before reading it.
    pub fn scratch(len: usize) -> Self {
        let needed = len.div_ceil(LANES);
        let reused = POOL.with_borrow_mut(|pool| {
            let found = pool.iter().rposition(|lines| (needed..=2 * needed).contains(&lines.len()));
            found.map(|index| pool.remove(index))
        });
        Self { lines: reused.unwrap_or_else(|| vec![Line::zeroed(); needed]), len }
    }

    /// A buffer of zeros.
    pub fn zeros(len: usize) -> Self {
        let mut buffer = Self::scratch(len);
        buffer.fill(0.0);
        buffer
    }

    /// A copy of `values`.
    pub fn copy_of(values: &[f32]) -> Self {
        let mut buffer = Self::scratch(values.len());
        buffer.copy_from_slice(values);
        buffer
    }
}

impl Clone for Buffer {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // The pool is gone while its thread ends, and the memory is then simply freed.
        let _ = POOL.try_with(|pool| {
            let mut pool = pool.borrow_mut();
            if pool.len() == POOL_SIZE {
                pool.remove(0);
            }
            pool.push(std::mem::take(&mut self.lines));
        });
    }
}

impl Deref for Buffer {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &bytemuck::cast_slice(&self.lines)[..self.len]
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len]
    }
}

impl serde::Serialize for Buffer {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (**self).serialize(serializer)
    }
}

impl<'de> serde::Deserialize<'de> for Buffer {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(|values| Self::copy_of(&values))
    }
}
