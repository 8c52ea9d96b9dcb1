//! Random tokens. A counter would not do: after a fail-over, a new primary could issue a number again.

use std::cell::RefCell;

thread_local! {
    // The default seed comes from the clock and the thread's id, which cloned machines may share.
    static RNG: RefCell<fastrand::Rng> = RefCell::new(fastrand::Rng::with_seed(
        getrandom::u64().expect("the operating system has a source of randomness"),
    ));
}

/// The length of every token.
pub(crate) const LEN: usize = 12;

/// Twelve random letters and digits: unique in practice, and not secret.
pub(crate) fn random() -> String {
    RNG.with_borrow_mut(|rng| (0..LEN).map(|_| rng.alphanumeric()).collect())
}

/// Sixty-four random bits from the same source.
pub(crate) fn number() -> u64 {
    RNG.with_borrow_mut(|rng| rng.u64(..))
}
