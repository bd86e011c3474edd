//! "Did you mean …?"

/// Longer names are not compared, since a comparison takes quadratic time.
const LONGEST: usize = 100;

/// The candidate that `name` is most likely a slip for.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let allowed = name.len() / 3;
    candidates
        .into_iter()
        .filter(|candidate| {
            name.len() <= LONGEST && candidate.len().abs_diff(name.len()) <= allowed
        })
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}
