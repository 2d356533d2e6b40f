/* The parts of an FMU's logging that stable Rust cannot express. */

#include <stdarg.h>
#include <stdio.h>

void hardloop_fmu_log(void *environment, int status, const char *category, const char *message);

/* FMUs print too, as OpenModelica's do their assertions. Standard output may be a CSV file, which
 * Rust writes without the C library. */
void hardloop_divert_printing(void)
{
#ifdef __GLIBC__
    fflush(stdout);
    stdout = stderr;
#endif
}

/* FMI 2's logger takes a format and its arguments. */
void hardloop_fmi2_log(void *environment, const char *instance, int status, const char *category,
                       const char *format, ...)
{
    char message[1024] = "";
    va_list arguments;
    (void)instance;
    va_start(arguments, format);
    if (format)
        vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    hardloop_fmu_log(environment, status, category, message);
}
