//! How many requests are under way at once: fewer after a 429, and more again while all goes well.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tokio::sync::Semaphore;

use super::error::ApiError;

/// The most that are ever under way.
pub const CONCURRENCY: usize = 32;
/// This many replies in a row with no 429 earn the first seat back. Each further seat takes half as many.
const FIRST_STREAK: usize = 24;

pub struct Throttle {
    free: Semaphore,
    allowance: Mutex<Allowance>,
}

struct Allowance {
    seats: usize,
    streak: usize,
    needed: usize,
}

impl Throttle {
    pub fn new() -> Self {
        Self {
            free: Semaphore::new(CONCURRENCY),
            allowance: Mutex::new(Allowance {
                seats: CONCURRENCY,
                streak: 0,
                needed: FIRST_STREAK,
            }),
        }
    }

    /// A refused request takes its seat away, so one burst leaves as many seats as the server had room for.
    pub async fn in_turn<T>(
        &self,
        request: impl Future<Output = Result<T, ApiError>>,
    ) -> Result<T, ApiError> {
        let seat = self.free.acquire().await;
        let reply = request.await;
        let mut allowance = self.allowance();
        if reply.as_ref().is_err_and(|error| error.code == 429) {
            (allowance.streak, allowance.needed) = (0, FIRST_STREAK);
            if let (Ok(seat), 2..) = (seat, allowance.seats) {
                seat.forget();
                allowance.seats -= 1;
            }
        } else if allowance.seats < CONCURRENCY {
            allowance.streak += 1;
            if allowance.streak >= allowance.needed {
                (allowance.streak, allowance.needed) = (0, allowance.needed.div_ceil(2));
                allowance.seats += 1;
                self.free.add_permits(1);
            }
        }
        reply
    }

    fn allowance(&self) -> MutexGuard<'_, Allowance> {
        self.allowance
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    async fn seats_go_down_to_one_and_all_come_back() {
        let throttle = Throttle::new();
        for _ in 0..100 {
            let refused = async { Err::<(), _>(ApiError::new(429, "", "")) };
            throttle.in_turn(refused).await.unwrap_err();
        }
        assert_eq!(throttle.free.available_permits(), 1);
        for _ in 0..100 {
            throttle.in_turn(async { Ok(()) }).await.unwrap();
        }
        assert_eq!(throttle.free.available_permits(), CONCURRENCY);
    }
}
