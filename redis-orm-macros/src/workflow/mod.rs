//! `workflow!`: `parse` reads the header and `statement` each job, `options` their attributes and `mentions` the names in
//! their expressions; `check` resolves them into a graph; `expand` writes the code. `function` is
//! `#[job]`, which makes a workflow of one statement and takes it through the same steps.

mod check;
mod expand;
pub(crate) mod function;
mod inputs;
mod limit;
mod mentions;
mod options;
mod output;
mod parse;
mod reads;
mod schedule;
mod statement;

use proc_macro2::TokenStream;
use quote::quote;

use crate::common::Errors;

pub(crate) fn expand(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let source = match parse::source(input, &mut errors) {
        Ok(source) => source,
        Err(error) => return error.to_compile_error(),
    };
    let graph = check::graph(source, &mut errors);
    // The type is declared even after a mistake, so that its uses raise no more errors.
    let code = expand::workflow(&graph, errors.is_empty(), &TokenStream::new());
    quote!(#errors #code)
}

#[cfg(test)]
mod tests {
    /// The expansion of a workflow whose every job comes after the `fan_in` jobs before it.
    fn expansion(jobs: usize, fan_in: usize) -> String {
        let statement = |job: usize| {
            let earlier = (job.saturating_sub(fan_in)..job).map(|earlier| format!("j{earlier},"));
            format!("run A as j{job} after [{}];", earlier.collect::<String>())
        };
        super::expand(
            (0..jobs)
                .map(statement)
                .collect::<String>()
                .parse()
                .unwrap(),
        )
        .to_string()
    }

    #[test]
    fn a_job_s_constant_is_its_name_in_capitals() {
        for (job, constant) in [
            ("UpdateUser", "UPDATE_USER"),
            ("update_user", "UPDATE_USER"),
            ("HTTPServer", "HTTP_SERVER"),
            ("Sha256Sum", "SHA256_SUM"),
            ("S3Upload", "S3_UPLOAD"),
            ("Upload2S3", "UPLOAD2_S3"),
            ("SendB2B", "SEND_B2_B"),
            ("ToV2", "TO_V2"),
            ("_quiet__one_", "_QUIET__ONE_"),
            ("größeÄndern", "GRÖSSE_ÄNDERN"),
        ] {
            let code = super::expand(format!("run {job};").parse().unwrap());
            assert!(
                code.to_string()
                    .contains(&format!("pub const {constant} :")),
                "{job}"
            );
        }
    }

    #[test]
    fn a_graph_past_the_limits_is_refused() {
        assert!(!expansion(500, 1).contains("compile_error"));
        assert!(expansion(501, 1).contains("at most 500 jobs"));
        assert!(expansion(101, 100).contains("at most 5000"));
    }
}
