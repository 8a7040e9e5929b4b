//! The command's memory allocator: a free list for each size, filled from large chunks.
//!
//! The IR passes make millions of small allocations, and a run touches most of its memory once.
//! Against the system's allocator this saves the bookkeeping of the first and, on Linux, the page
//! faults of the second, by asking for huge pages. `docs/figures.md` has the gain. Small blocks
//! never go back to the system, which suits a process that is over in a moment.

#![allow(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::{Mutex, PoisonError};

/// What every block's address and size are multiples of.
const GRAIN: usize = 16;
/// Larger blocks come from the system, which can grow them without copying.
const MAX_BLOCK: usize = 8 << 20;
const CLASSES: usize = class_of(MAX_BLOCK) + 1;
const HUGE_PAGE: usize = 2 << 20;
const CHUNK: usize = 4 * MAX_BLOCK;
/// Blocks of up to a sixteenth of this are cut from one that is at least this large.
const SLAB: usize = 32 << 10;

/// Sizes go up by [`GRAIN`] to 256 bytes, and then in four steps to each power of two.
const fn class_of(size: usize) -> usize {
    let last = size - 1;
    if last < 256 {
        return last / GRAIN;
    }
    let step = last.ilog2() as usize - 2;
    4 * step + (last >> step) - 12
}

const fn size_of_class(class: usize) -> usize {
    if class < 16 { (class + 1) * GRAIN } else { (class % 4 + 5) << (class / 4 + 2) }
}

/// The class of a block that is not the system's. The size of a layout given to us is never zero.
fn class_for(layout: Layout) -> Option<usize> {
    (layout.size() <= MAX_BLOCK && layout.align() <= GRAIN).then(|| class_of(layout.size()))
}

/// Bytes that were never handed out, or are to be handed out anew.
struct Rest {
    start: *mut u8,
    len: usize,
}

impl Rest {
    const NONE: Self = Self { start: ptr::null_mut(), len: 0 };

    /// Null if there is not that much.
    fn cut(&mut self, size: usize) -> *mut u8 {
        let Some(len) = self.len.checked_sub(size).filter(|_| !self.start.is_null()) else {
            return ptr::null_mut();
        };
        std::mem::replace(self, Self { start: self.start.wrapping_add(size), len }).start
    }
}

/// Memory that nothing else refers to.
struct Heap {
    /// The first free block of each class, which starts with the address of the next.
    free: [*mut u8; CLASSES],
    slab: Rest,
    chunk: Rest,
}

// SAFETY: a heap is the only owner of what it points to.
unsafe impl Send for Heap {}

impl Heap {
    const EMPTY: Self =
        Self { free: [ptr::null_mut(); CLASSES], slab: Rest::NONE, chunk: Rest::NONE };

    fn is_vacant(&self) -> bool {
        self.chunk.start.is_null()
    }

    #[inline]
    fn reuse(&mut self, class: usize) -> Option<*mut u8> {
        let block = Some(self.free[class]).filter(|block| !block.is_null())?;
        // SAFETY: `give` wrote an address to the start of each block in a list.
        self.free[class] = unsafe { block.cast::<*mut u8>().read() };
        Some(block)
    }

    /// Null if the system has no more memory.
    fn take(&mut self, class: usize) -> *mut u8 {
        self.reuse(class).unwrap_or_else(|| match size_of_class(class) {
            size if size <= SLAB / 16 => self.cut_from_slab(size),
            size => self.cut_from_chunk(size),
        })
    }

    /// # Safety
    ///
    /// `block` came from [`Self::take`] of any heap for this class, and is used no more.
    #[inline]
    unsafe fn give(&mut self, block: *mut u8, class: usize) {
        // SAFETY: the block is ours now, and both large and aligned enough for an address.
        unsafe { block.cast::<*mut u8>().write(self.free[class]) };
        self.free[class] = block;
    }

    /// What growing vectors leave behind would seldom serve again as it is.
    fn cut_from_slab(&mut self, size: usize) -> *mut u8 {
        if self.slab.len < size {
            let left_behind = (class_of(SLAB)..CLASSES).find(|&class| !self.free[class].is_null());
            let class = left_behind.unwrap_or(class_of(SLAB));
            self.slab = Rest { start: self.take(class), len: size_of_class(class) };
        }
        self.slab.cut(size)
    }

    fn cut_from_chunk(&mut self, size: usize) -> *mut u8 {
        if self.chunk.len < size {
            let layout = Layout::from_size_align(CHUNK, HUGE_PAGE);
            let start = layout.map_or(ptr::null_mut(), system_block);
            if !start.is_null() {
                self.chunk = Rest { start, len: CHUNK };
            }
        }
        self.chunk.cut(size)
    }

    /// Takes over the heap of a thread that has ended, if there is one.
    fn adopt(&mut self) {
        let mut orphans = ORPHANS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(orphan) = orphans.iter_mut().find(|heap| !heap.is_vacant()) {
            std::mem::swap(self, orphan);
        }
    }
}

/// The heaps of threads that have ended.
static ORPHANS: Mutex<[Heap; 64]> = Mutex::new([Heap::EMPTY; 64]);

/// Hands a thread's heap on when the thread ends.
struct Bequest;

impl Drop for Bequest {
    fn drop(&mut self) {
        let mut orphans = ORPHANS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(vacant) = orphans.iter_mut().find(|heap| heap.is_vacant()) {
            with_heap(|heap| *vacant = std::mem::replace(heap, Heap::EMPTY));
        }
    }
}

thread_local! {
    static HEAP: UnsafeCell<Heap> = const { UnsafeCell::new(Heap::EMPTY) };
    static BEQUEST: Bequest = const { Bequest };
}

#[inline]
fn with_heap<T>(action: impl FnOnce(&mut Heap) -> T) -> T {
    // SAFETY: only this thread reaches its heap, and no action allocates or comes back here.
    HEAP.with(|heap| action(unsafe { &mut *heap.get() }))
}

/// Asks Linux to back the whole huge pages within a new block with such pages.
fn with_huge_pages(block: *mut u8, len: usize) -> *mut u8 {
    #[cfg(target_os = "linux")]
    if !block.is_null() && len >= 2 * HUGE_PAGE {
        const MADV_HUGEPAGE: i32 = 14;
        const PAGE: usize = 4096;
        unsafe extern "C" {
            fn madvise(start: *mut u8, len: usize, advice: i32) -> i32;
        }
        let before = block.addr() % PAGE;
        // SAFETY: this advice changes no contents, and a refusal does no harm.
        unsafe { madvise(block.wrapping_sub(before), before + len, MADV_HUGEPAGE) };
    }
    let _ = len;
    block
}

#[cold]
fn system_block(layout: Layout) -> *mut u8 {
    // SAFETY: no layout here has the size zero.
    with_huge_pages(unsafe { System.alloc(layout) }, layout.size())
}

#[inline(never)]
fn new_block(class: usize) -> *mut u8 {
    if with_heap(|heap| heap.is_vacant()) {
        // A thread's first allocation. It fails only once the thread is ending.
        let _ = BEQUEST.try_with(|_| {});
        with_heap(Heap::adopt);
    }
    with_heap(|heap| heap.take(class))
}

pub struct Allocator;

// SAFETY: a block is at least as large as its layout and aligned to `GRAIN`, and it is in no list
// while it is handed out. Its layout alone says whether it is the system's.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_for(layout) else { return system_block(layout) };
        with_heap(|heap| heap.reuse(class)).unwrap_or_else(|| new_block(class))
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, and a new block has room for the zeros.
        unsafe {
            if class_for(layout).is_none() {
                return System.alloc_zeroed(layout);
            }
            let block = self.alloc(layout);
            if !block.is_null() {
                block.write_bytes(0, layout.size());
            }
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller gives up a block that `alloc` made for this layout.
        match class_for(layout) {
            Some(class) => with_heap(|heap| unsafe { heap.give(block, class) }),
            None => unsafe { System.dealloc(block, layout) },
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let Ok(new) = Layout::from_size_align(size, old.align()) else { return ptr::null_mut() };
        // SAFETY: the caller gives a block of the layout `old`, and a size that is not zero.
        match (class_for(old), class_for(new)) {
            (None, None) => with_huge_pages(unsafe { System.realloc(block, old, size) }, size),
            (from, to) if from == to => block,
            _ => unsafe {
                let moved = self.alloc(new);
                if !moved.is_null() {
                    ptr::copy_nonoverlapping(block, moved, old.size().min(size));
                    self.dealloc(block, old);
                }
                moved
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_has_the_least_class_that_holds_it() {
        for size in (1..1 << 16).chain((0..=MAX_BLOCK).step_by(1 << 12).skip(1)) {
            let class = class_of(size);
            assert!(size <= size_of_class(class) && size_of_class(class).is_multiple_of(GRAIN));
            assert!(class == 0 || size_of_class(class - 1) < size, "{size}");
        }
    }

    #[test]
    fn blocks_keep_their_contents_as_they_grow_and_change_threads() {
        let grow = |seed: u32| {
            (0..3_000_000 >> seed).fold(Vec::new(), |mut all: Vec<u32>, number| {
                all.push(number ^ seed);
                all
            })
        };
        for seed in 0..8 {
            let made = std::thread::spawn(move || (grow(seed), seed.to_string())).join().unwrap();
            assert_eq!(made, (grow(seed), seed.to_string()));
        }
    }
}
