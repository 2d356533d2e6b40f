//! Where the time of a step goes.

use hardloop_core::sys::clock;

/// The loop's own work: commands, samples and statistics.
pub(crate) const RUNTIME: usize = 0;
pub(crate) const IO_READ: usize = 1;
pub(crate) const IO_WRITE: usize = 2;
/// Formulas are too cheap to time one by one.
pub(crate) const FORMULAS: usize = 3;
pub(crate) const FIXED_ACCOUNTS: [&str; 4] = ["(runtime)", "(receive)", "(send)", "(formulas)"];

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CostAccount {
    pub(crate) total_ns: u64,
    pub(crate) max_ns: u64,
}

impl CostAccount {
    /// Adds what another thread has booked to the same account.
    pub(crate) fn merge(&mut self, other: Self) {
        self.total_ns += other.total_ns;
        self.max_ns = self.max_ns.max(other.max_ns);
    }
}

/// A stopwatch that books each interval to an account.
#[derive(Debug)]
pub(crate) struct Costs {
    pub(crate) accounts: Vec<CostAccount>,
    current: usize,
    /// The account that caused the present interval. For a wait, that is not `current`.
    attributed_to: usize,
    since: u64,
    has_just_begun: bool,
    /// The account that caused this step's longest interval, and that interval.
    pub(crate) longest: (usize, u64),
}

impl Costs {
    pub(crate) fn new(accounts: usize) -> Self {
        Self {
            accounts: vec![CostAccount::default(); accounts],
            current: RUNTIME,
            attributed_to: RUNTIME,
            since: 0,
            has_just_begun: false,
            longest: (RUNTIME, 0),
        }
    }

    #[inline]
    pub(crate) fn begin(&mut self, now: u64) {
        (self.current, self.attributed_to, self.since) = (RUNTIME, RUNTIME, now);
        self.longest = (RUNTIME, 0);
        self.has_just_begun = true;
    }

    /// Books the time from now on to `account`.
    #[inline]
    pub(crate) fn switch_to(&mut self, account: usize) {
        let has_just_begun = std::mem::take(&mut self.has_just_begun);
        if account == self.current {
            return;
        }
        // The few instructions before a step's first work cost less than reading the clock.
        if !has_just_begun {
            self.end();
        }
        (self.current, self.attributed_to) = (account, account);
    }

    /// Attributes the present interval, a wait for another thread, to what took longest there.
    pub(crate) fn attribute_to(&mut self, other: &Self) {
        if other.longest.1 > 0 {
            self.attributed_to = other.longest.0;
        }
    }

    /// Ends the present interval, and returns the time.
    #[inline]
    pub(crate) fn end(&mut self) -> u64 {
        let now = clock::now();
        let interval = now.saturating_sub(std::mem::replace(&mut self.since, now));
        let account = &mut self.accounts[self.current];
        account.total_ns += interval;
        account.max_ns = account.max_ns.max(interval);
        if interval > self.longest.1 {
            self.longest = (self.attributed_to, interval);
        }
        now
    }
}
