{{ config(
    materialized='incremental',
    incremental_strategy='merge',
    unique_key='id',
    partition_by='region',
    post_hook=[
        "begin",
        "insert into {{ source('raw', 'erased_orders') }} select id from {{ this }}
         where customer_id in (select customer_id from {{ source('raw', 'erasure_requests') }})",
        "delete from {{ this }} where id in (select id from {{ source('raw', 'erased_orders') }})",
        "commit",
    ]
) }}

select id, customer_id, status, amount, updated_at, region
from {{ source('raw', 'raw_orders') }}
{% if is_incremental() %}
where updated_at > (select max(updated_at) from {{ this }})
{% endif %}
