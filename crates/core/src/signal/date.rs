//! The calendar, for the few files that are named or headed by a date.

/// A time in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: u64,
    /// From 1 to 12.
    pub month: usize,
    /// From 1 to 31.
    pub day: u64,
    /// The hour, the minute and the second.
    pub time: [u64; 3],
}

impl Date {
    /// The seconds since 1970 began, or `None` if the calendar has no such time after that.
    pub fn seconds(self) -> Option<u64> {
        // A year that starts in March ends with its leap day.
        let months = (self.year * 12 + self.month as u64).checked_sub(3)?;
        let (year, month) = (months / 12, months % 12);
        let leap_days = year / 4 - year / 100 + year / 400;
        let days =
            (365 * year + leap_days + (153 * month + 2) / 5 + self.day).checked_sub(719_469)?;
        let [hour, minute, second] = self.time;
        Some(((days * 24 + hour) * 60 + minute) * 60 + second).filter(|&it| Self::after(it) == self)
    }

    /// The date this many seconds after 1970 began.
    pub fn after(seconds: u64) -> Self {
        let (mut year, mut month, mut day) = (1970, 1, seconds / 86_400 + 1);
        loop {
            let length = match month {
                2 => 28 + u64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
                4 | 6 | 9 | 11 => 30,
                _ => 31,
            };
            if day <= length {
                let time = [seconds / 3600 % 24, seconds / 60 % 60, seconds % 60];
                return Self {
                    year,
                    month,
                    day,
                    time,
                };
            }
            (day, year, month) = (day - length, year + u64::from(month == 12), month % 12 + 1);
        }
    }
}
