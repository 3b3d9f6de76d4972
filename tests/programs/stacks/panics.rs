// SPDX-License-Identifier: GPL-2.0 OR MIT
// Panics through a recursion with destructors, and prints its depths as probe.h does.
use std::panic;

#[no_mangle]
#[inline(never)]
pub fn probe(group: u32, depth: u32) {
    println!("{} {}", group, depth);
}

struct Cleanup(u32);

impl Drop for Cleanup {
    #[inline(always)]
    fn drop(&mut self) {
        // The compiler may or may not put a function of its own around this one.
        probe(2, self.0);
    }
}

#[inline(never)]
fn dive(depth: u32, left: u32) {
    probe(1, depth);
    if left == 0 {
        panic!("at the bottom");
    }
    if left % 2 == 0 {
        let _guard = Cleanup(depth);
        dive(depth + 1, left - 1);
    } else {
        dive(depth + 1, left - 1);
    }
    probe(1, depth);
}

#[inline(never)]
fn attempt(left: u32) -> bool {
    probe(0, 1);
    let has_failed = panic::catch_unwind(|| dive(0, left)).is_err();
    probe(0, 1);
    has_failed
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    for left in 0..7 {
        probe(0, 0);
        assert!(attempt(left));
    }
}
