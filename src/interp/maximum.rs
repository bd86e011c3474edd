//! The smoothed maxima and their weights, straight from their definitions.

use crate::ir::Smoothing;

/// A reduction's result and its [`Level`](crate::ir::Level).
#[derive(Debug, PartialEq)]
pub struct Maximum {
    pub result: f64,
    pub top: f64,
    pub rest: f64,
}

/// May reorder `candidates`.
pub fn maximum(smoothing: Smoothing, tau: f64, candidates: &mut [f64]) -> Maximum {
    let (mut top, mut winner) = (f64::NEG_INFINITY, 0);
    for (position, &x) in candidates.iter().enumerate() {
        if x > top || x.is_nan() {
            (top, winner) = (x, position);
        }
    }
    match smoothing {
        Smoothing::Hard => Maximum {
            result: top,
            top: if top.is_finite() { winner as f64 } else { -1.0 },
            rest: 0.0,
        },
        _ if !top.is_finite() => Maximum { result: top, top, rest: 0.0 },
        Smoothing::Sparse => sparse(tau, top, candidates),
        _ => {
            // Without the winner's 1, a sum far below it keeps its digits.
            candidates.swap(0, winner);
            let others: f64 = candidates[1..].iter().map(|x| ((x - top) / tau).exp()).sum();
            Maximum { result: top + tau * others.ln_1p(), top, rest: 1.0 / (1.0 + others) }
        }
    }
}

fn sparse(tau: f64, top: f64, candidates: &mut [f64]) -> Maximum {
    candidates.sort_unstable_by(|a, b| b.total_cmp(a));
    let gaps = candidates.iter().map(|x| (x - top) / tau);
    let (mut support, mut sum, mut cut) = (0, 0.0, f64::NEG_INFINITY);
    for gap in gaps.clone() {
        if gap <= cut {
            break;
        }
        support += 1;
        sum += gap;
        cut = (sum - 1.0) / support as f64;
    }
    let gain: f64 = gaps.take(support).map(|gap| (gap - cut) * (gap + cut) / 2.0).sum();
    Maximum { result: top + tau * gain, top, rest: cut }
}

pub fn weight(smoothing: Smoothing, tau: f64, candidate: f64, top: f64, rest: f64) -> f64 {
    let gap = (candidate - top) / tau;
    match smoothing {
        Smoothing::Hard => f64::from(candidate == top),
        _ if top.is_infinite() => 0.0,
        Smoothing::Sparse => (gap - rest).max(0.0),
        _ => gap.exp() * rest,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALL: [Smoothing; 3] = [Smoothing::Soft, Smoothing::Sparse, Smoothing::Hard];
    const INF: f64 = f64::INFINITY;

    fn solve(smoothing: Smoothing, tau: f64, candidates: &[f64]) -> (f64, Vec<f64>) {
        let Maximum { result, top, rest } = maximum(smoothing, tau, &mut candidates.to_vec());
        let weights = candidates.iter().enumerate().map(|(position, &x)| {
            let candidate = if smoothing == Smoothing::Hard { position as f64 } else { x };
            weight(smoothing, tau, candidate, top, rest)
        });
        (result, weights.collect())
    }

    #[test]
    fn weights_are_the_slopes_of_the_result() {
        let candidates = [0.3, -INF, 0.9, -4.0, 0.7];
        for smoothing in ALL {
            let (result, weights) = solve(smoothing, 0.5, &candidates);
            assert!((weights.iter().sum::<f64>() - 1.0).abs() < 1e-15);
            for (position, weight) in weights.into_iter().enumerate() {
                let mut moved = candidates;
                moved[position] += 1e-7;
                let slope = (solve(smoothing, 0.5, &moved).0 - result) / 1e-7;
                assert!((slope - weight).abs() < 1e-6, "{smoothing:?} at {position}");
            }
        }
    }

    #[test]
    fn ties_follow_the_definitions() {
        assert_eq!(solve(Smoothing::Soft, 2.0, &[0.0, 0.0]), (2.0 * 2f64.ln(), vec![0.5, 0.5]));
        assert_eq!(solve(Smoothing::Sparse, 2.0, &[1.0, 1.0]), (0.5, vec![0.5, 0.5]));
        assert_eq!(solve(Smoothing::Hard, 1.0, &[0.0, 1.0, 1.0]), (1.0, vec![0.0, 1.0, 0.0]));
    }

    #[test]
    fn infinities_are_exact_and_nan_spreads() {
        for smoothing in ALL {
            assert_eq!(solve(smoothing, 1.0, &[]).0, -INF);
            assert_eq!(solve(smoothing, 1.0, &[-INF, -INF]), (-INF, vec![0.0; 2]));
            assert_eq!(solve(smoothing, 1.0, &[INF, 1.0, INF]), (INF, vec![0.0; 3]));
            assert_eq!(solve(smoothing, 1e-300, &[1e300, -1e300]), (1e300, vec![1.0, 0.0]));
            assert!(solve(smoothing, 1.0, &[1.0, f64::NAN, INF]).0.is_nan());
        }
    }
}
