#include "src/bootstrap/job_token.h"

#include "src/base/settings.h"

#include <stdlib.h>
#include <string.h>

static const struct token public_token = {{WIRE_MAGIC, WIRE_MAGIC}};

/* Innermost first. */
static const struct launcher {
    const char *job, *tasks;
    bool may_start_torchrun;
} launchers[] = {
    {"TORCHELASTIC_RUN_ID", "WORLD_SIZE", false},
    {"PMIX_NAMESPACE", "OMPI_COMM_WORLD_SIZE", true},
    {"OMPI_MCA_ess_base_jobid", "OMPI_COMM_WORLD_SIZE", true},
    {"SLURM_JOB_ID", "SLURM_STEP_NUM_TASKS", true},
};

static struct token token_of(const char *text)
{
    size_t length = strlen(text), half = length / 2;
    return (struct token){{digest_of(text, length), digest_of(text + half, length - half)}};
}

enum status job_token_read(struct token *token)
{
    char text[SETTING_TEXT_BYTES];
    TRY(setting_read_text(SETTING_JOB_TOKEN, text));
    *token = *text ? token_of(text) : public_token;
    return STATUS_OK;
}

static unsigned long number_in(const char *variable)
{
    const char *text = getenv(variable);
    return text ? strtoul(text, NULL, 10) : 0;
}

/* NCCL_COMM_ID can also join ranks of several jobs, whose ids differ. */
static bool has_started(const struct launcher *launcher, uint32_t ranks)
{
    unsigned long tasks = number_in(launcher->tasks);
    return tasks == ranks ||
           (launcher->may_start_torchrun && tasks * number_in("LOCAL_WORLD_SIZE") == ranks);
}

bool job_token_settle(struct token *token, uint32_t ranks)
{
    if (!tokens_equal(*token, public_token))
        return true;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *job = getenv(launchers[i].job);
        /* The last is what torchrun calls a job that has no id. */
        if (job && *job && strcmp(job, "none") != 0 && has_started(&launchers[i], ranks)) {
            *token = token_of(job);
            return true;
        }
    }
    return false;
}
