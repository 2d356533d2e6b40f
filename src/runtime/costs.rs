//! Where the time of a step goes.

use hardloop_core::sys::clock;

/// The loop's own work: commands, samples and statistics.
pub(crate) const RUNTIME: usize = 0;
pub(crate) const CAN_RECEIVE: usize = 1;
pub(crate) const CAN_SEND: usize = 2;
/// Formulas are too cheap to time one by one.
pub(crate) const FORMULAS: usize = 3;
pub(crate) const FIXED_ACCOUNTS: [&str; 4] = ["(runtime)", "(receive)", "(send)", "(formulas)"];

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Account {
    pub(crate) total_ns: u64,
    pub(crate) longest_ns: u64,
}

impl Account {
    /// Adds what another thread has booked to the same account.
    pub(crate) fn merge(&mut self, other: Self) {
        self.total_ns += other.total_ns;
        self.longest_ns = self.longest_ns.max(other.longest_ns);
    }
}

/// A stopwatch that books each stretch of time to an account.
#[derive(Debug)]
pub(crate) struct Costs {
    pub(crate) accounts: Vec<Account>,
    current: usize,
    /// Who is to blame for the present stretch, which for a wait is not who books it.
    blamed: usize,
    since: u64,
    has_just_begun: bool,
    /// The account blamed for the longest stretch of this step, and that stretch.
    pub(crate) longest: (usize, u64),
}

impl Costs {
    pub(crate) fn new(accounts: usize) -> Self {
        Self {
            accounts: vec![Account::default(); accounts],
            current: RUNTIME,
            blamed: RUNTIME,
            since: 0,
            has_just_begun: false,
            longest: (RUNTIME, 0),
        }
    }

    #[inline]
    pub(crate) fn begin(&mut self, now: u64) {
        (self.current, self.blamed, self.since) = (RUNTIME, RUNTIME, now);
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
        (self.current, self.blamed) = (account, account);
    }

    /// Blames the present stretch, a wait for another thread, on what took longest there.
    pub(crate) fn blame_on(&mut self, other: &Self) {
        if other.longest.1 > 0 {
            self.blamed = other.longest.0;
        }
    }

    /// Ends the present stretch, and returns the time.
    #[inline]
    pub(crate) fn end(&mut self) -> u64 {
        let now = clock::now();
        let stretch = now.saturating_sub(std::mem::replace(&mut self.since, now));
        let account = &mut self.accounts[self.current];
        account.total_ns += stretch;
        account.longest_ns = account.longest_ns.max(stretch);
        if stretch > self.longest.1 {
            self.longest = (self.blamed, stretch);
        }
        now
    }
}
