//! The header, whatever things are called.

use super::{STRICT, TINY, run};
use crate::support::{Folder, tool};

#[test]
fn names_stay_text_in_c_and_cpp() {
    let [Some(cc), Some(cpp)] = ["cc", "c++"].map(tool) else { return };
    let atoms = ["*/", "/*", "it's", "back\\", "??/", "é1", "日本", "int", "%s", "{{x}}"];
    let folder = Folder::new();
    folder.write("atoms.txt", atoms.join("\n"));
    folder.write(
        "odd.ltl",
        r#"gamma inf
        rule while: "*/"
        rule "é1" | "??/"
        dp struct(class: [NULL, size_t], ltl_class: real, __LINE__: int, linux: [INT8_MAX]) {
          return ltl_class
        }
        dp macros(INFINITY: [EDOM, SIGINT], BUFSIZ: real) { return BUFSIZ }
        dp nothing() { return 1 }"#,
    );
    folder.ltlc("compile odd.ltl --atoms atoms.txt -o 2-odd.o").ok();
    folder.write(
        "main.c",
        r#"#include <errno.h>
        #include <math.h>
        #include <signal.h>
        #include <stdio.h>
        #include "2-odd.h"
        #include "2-odd.h"
        int main(void) {
            const char *atoms[] = LIB2_ODD_ATOM_NAMES, *rules[] = LIB2_ODD_RULE_NAMES;
            lib2_odd_struct_f32_inputs inputs;
            (void)sizeof inputs.ltl_class, (void)sizeof inputs.ltl_ltl_class;
            for (int i = 0; i < LIB2_ODD_ATOM_COUNT; i++) puts(atoms[i]);
            for (int i = 0; i < LIB2_ODD_RULE_COUNT; i++) puts(rules[i]);
            return lib2_odd_nothing_f32_value(NULL) != LTLC_NULL_POINTER;
        }"#,
    );
    let expected = format!("{}\nwhile\n\"é1\" | \"??/\"\n", atoms.join("\n"));
    for (compiler, language) in [(&cc, "c -std=c99"), (&cc, "c"), (&cpp, "c++ -std=c++17")] {
        run(&folder, compiler, &format!("{STRICT} 2-odd.o -x {language} main.c -o main")).ok();
        assert_eq!(run(&folder, folder.path("main"), "").ok(), expected);
    }
}

#[test]
fn libraries_whose_kernels_share_a_name_link_into_one_program() {
    let Some(cc) = tool("cc") else { return };
    let folder = Folder::new();
    folder.write("high.ltl", TINY);
    folder.write("low.ltl", TINY.replace("max", "min"));
    folder.write(
        "main.c",
        r#"#include <stdio.h>
        #include "libhigh.h"
        #include "liblow.h"
        #define PRINT(f) do { \
            f##_f32_args args = {.size = sizeof args, .sizes = &(f##_sizes){3}, .end = 1, \
                .inputs = &(f##_f32_inputs){.x.data = x}, .scratch = scratch, \
                .outputs = &(f##_f32_outputs){.value.data = &value}, .scratch_bytes = sizeof scratch}; \
            if (f##_f32_value(&args) == LTLC_OK) printf("%g ", value); \
        } while (0)
        int main(void) {
            static char scratch[1 << 16];
            float x[] = {2, 7, -1}, value;
            PRINT(high_f);
            PRINT(low_f);
            return 0;
        }"#,
    );
    for (extension, linked) in [("so", "-L. -lhigh -llow"), ("o", "libhigh.o liblow.o")] {
        for name in ["high", "low"] {
            folder.ltlc(&format!("compile {name}.ltl -o lib{name}.{extension}")).ok();
        }
        let linker = run(&folder, &cc, &format!("-std=c99 {STRICT} main.c {linked} -o main"));
        assert_eq!(linker.exits(0).stderr, "");
        assert_eq!(run(&folder, folder.path("main"), "").ok(), "7 -1 ");
    }
}
