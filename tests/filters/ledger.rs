// SPDX-License-Identifier: GPL-2.0 OR MIT
// A method, a trait's method, and a generic function with two instances.
struct Book(u32);

trait Audit {
    fn audit(&self) -> u32;
}

impl Book {
    fn post(&self) -> u32 {
        self.0 + 1
    }
}

impl Audit for Book {
    fn audit(&self) -> u32 {
        self.0 + 2
    }
}

fn keep<T>(value: T) -> T {
    value
}

fn main() {
    let book = Book(keep(1u8) as u32);
    std::process::exit(keep(book.post() + book.audit()) as i32);
}
